//go:build unix

package share

import (
	"io/fs"
	"syscall"
)

// noFollow opens no link, and does not wait for the writer of a named pipe.
const noFollow = syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func ownerOf(info fs.FileInfo) (owner, bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return owner{}, false
	}
	return owner{int(stat.Uid), int(stat.Gid)}, true
}
