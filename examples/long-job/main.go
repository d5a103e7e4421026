// Long-job shows the credfresh command keeping two credentials fresh for a job
// that outlives both. It needs no set-up, since it brings its own fake clouds:
//
//	go run ./examples/long-job
//
// That builds the command from this checkout. To use one that is installed:
//
//	long-job -credfresh credfresh
//
// The file to copy is credfresh.toml. The job, in job.go, knows nothing of credfresh.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
)

func main() {
	command := flag.String("credfresh", "", "the credfresh `command` to use, in place of building one")
	asJob := flag.Bool("job", false, "be the job, as the demonstration asks of its own program")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *asJob {
		err = job(ctx)
	} else {
		err = demonstrate(ctx, *command)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "long-job:", err)
		os.Exit(1)
	}
}
