package workspace

import "io"

// startJanitor returns nil, since there is no shell to wait cheaply.
func startJanitor() io.WriteCloser { return nil }
