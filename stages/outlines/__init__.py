"""Where is each level set now? These stages know nothing of ids."""
