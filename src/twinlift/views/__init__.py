"""Pictures of flights and analyses."""
