"""Programs of one nuclear norm and smooth losses on few entries, which need no dense matrix."""
