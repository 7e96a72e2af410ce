"""Does this pixel differ from the scene? These stages know nothing of objects, but for one mask fed back."""
