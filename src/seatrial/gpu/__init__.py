"""What is read from each GPU, and how it is collected."""
