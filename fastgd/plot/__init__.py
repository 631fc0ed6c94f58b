"""Pictures. Each function takes ``ax=`` and returns the Axes that it drew on."""
