"""Pure decisions. Every file of a bundle or a project is derived from these values."""
