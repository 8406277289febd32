"""Write an image as a SIF file, which Apptainer runs."""
