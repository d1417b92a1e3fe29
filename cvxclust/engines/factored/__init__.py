"""The engine for a nuclear norm and smooth losses on few entries. It holds only factors."""
