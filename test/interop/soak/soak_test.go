//go:build linux

// Package soak_test runs the main Sources, the adapters and the command at once
// over real sockets, on tokens that last seconds, and looks for failures and leaks.
package soak_test

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/credfresh/credfresh/tokensource"
)

var length = flag.Duration("soak", 0, "how long TestSoak runs; it is skipped without this")

func TestSoak(t *testing.T) {
	if *length == 0 {
		t.Skip("run it with -soak 10m")
	}
	s := startServers(t)
	b, e := startBackends(t), startEndpoint(t, s)
	goroutines, files, children := goleak.IgnoreCurrent(), openFiles(t), childProcesses(t)

	var renewals, requests atomic.Int64
	calls, closeAll := clients(t, s, b, e, tokensource.WithObserver(func(e tokensource.Event) {
		if e.Kind == tokensource.EventRenewed {
			renewals.Add(1)
		}
	}))
	end := time.Now().Add(*length)
	var wg sync.WaitGroup
	for name, call := range calls {
		for range 3 {
			wg.Go(func() {
				for time.Now().Before(end) && assert.NoError(t, call(t.Context()), name) {
					requests.Add(1)
					time.Sleep(100 * time.Millisecond)
				}
			})
		}
	}
	time.Sleep(*length / 2) // for pools and caches to fill
	early, earlyCommand := liveHeap(), e.residentKiB(t)
	wg.Wait()
	late, lateCommand := liveHeap(), e.residentKiB(t)
	closeAll()

	t.Logf("%d requests, %d renewals; live heap %d KiB halfway and %d KiB at its end",
		requests.Load(), renewals.Load(), early>>10, late>>10)
	t.Logf("the command had %d KiB and %d KiB", earlyCommand, lateCommand)
	assert.Greater(t, renewals.Load(), int64(len(calls))*int64(*length/lifetime)/2)
	assert.Less(t, late, early+512<<10, "memory is flat")
	assert.Less(t, lateCommand, 3*earlyCommand, "the command's memory, with its garbage")
	goleak.VerifyNone(t, goroutines)
	assert.Equal(t, files, openFiles(t), "open files")
	assert.ElementsMatch(t, children, childProcesses(t), "child processes")
}

// liveHeap is the least of several readings, since each includes what was
// allocated meanwhile, and the first what sync.Pools hold.
func liveHeap() uint64 {
	least := uint64(math.MaxUint64)
	for range 10 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		least = min(least, stats.HeapAlloc)
	}
	return least
}

func openFiles(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(entries)
}

// childProcesses includes those that have ended and were never waited for.
func childProcesses(t *testing.T) (ids []string) {
	lists, err := filepath.Glob("/proc/self/task/*/children")
	require.NoError(t, err)
	for _, list := range lists {
		if text, err := os.ReadFile(list); err == nil { // a thread may have ended meanwhile
			ids = append(ids, strings.Fields(string(text))...)
		}
	}
	require.NotEmpty(t, ids, "the servers' process is a child")
	return ids
}
