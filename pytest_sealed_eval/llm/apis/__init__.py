"""What requests to models and their replies say. Nothing here sends one, or imports an SDK."""
