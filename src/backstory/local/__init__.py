"""What needs this machine: its transcripts, repositories, client config and the resident."""
