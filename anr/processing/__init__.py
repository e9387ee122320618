"""What the denoiser and every plugin have in common: processors, their options and samples."""
