"""One model, from its file to what is deployed. `inspect`, `validate` and `generate` all ask it."""
