"""What a method trains. `contract` says what a model is, and each other file holds one."""
