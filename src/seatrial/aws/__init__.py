"""Reading AWS. Only `client` imports boto3, and only when a call is about to be made."""
