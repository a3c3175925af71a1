"""The k8s and eks targets."""
