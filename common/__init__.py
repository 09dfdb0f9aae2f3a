"""What the other folders share: messages, safe writes, random streams and plug-ins."""
