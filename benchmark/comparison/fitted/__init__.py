"""The model that `compare` hands over. Loading and using it needs no torch and no scikit-learn."""
