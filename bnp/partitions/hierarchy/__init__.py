"""Trees of categories under the nested Chinese restaurant process, from features or words."""
