"""The site: thin views over the layers below."""
