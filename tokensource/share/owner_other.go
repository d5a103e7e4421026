//go:build !unix

package share

import "io/fs"

const noFollow = 0

func ownerOf(fs.FileInfo) (owner, bool) { return owner{}, false }
