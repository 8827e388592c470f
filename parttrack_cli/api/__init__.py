"""What a command does, as one Python call. Each joins the layers below it."""
