"""The fast backend: one driver, and the splittings that it runs."""
