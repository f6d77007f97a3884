"""Structure seen in a scene: numerosity and change detection."""
