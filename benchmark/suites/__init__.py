"""The bundled suites, and the code that reads a suite."""
