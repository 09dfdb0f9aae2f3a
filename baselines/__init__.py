"""One file per baseline or control. A `Method` defined in this folder is registered."""
