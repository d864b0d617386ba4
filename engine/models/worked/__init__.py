"""Steps of the models, worked out again for their pictures. No forward pass needs them."""
