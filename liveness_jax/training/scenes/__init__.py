"""The two-view network's training examples, each made afresh from wide crops."""
