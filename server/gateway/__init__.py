"""The gateway that answers as the REST server of OpenNMT does."""
