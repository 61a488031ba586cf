"""Mini: a 4M-parameter model that this project trains, distilled from two Piper voices."""
