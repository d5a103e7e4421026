package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/detach"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/session"
)

type serveCommand struct {
	*selection
	envFile config.Text
	detach  bool
}

func newServe() *cobra.Command {
	c := &serveCommand{}
	cmd := &cobra.Command{
		Use:   "serve [NAME...] [flags]",
		Short: "Serve renewed credentials to the later steps of a job",
		Long: `Serve is exec with no program. It gets each credential, writes the NAME=value
lines that point programs at its endpoint, and runs until SIGINT or SIGTERM. If
there is no credential to begin with, it writes nothing.`,
		Example: `  credfresh serve deploy --env-file "$GITHUB_ENV" --detach
  credfresh serve --gcloud --token-file /run/user/1000/token`,
		RunE: func(cmd *cobra.Command, names []string) error {
			plan, err := c.plan(names)
			switch {
			case err != nil:
				return err
			case c.detach && c.envFile == "":
				return errors.New("--detach needs --env-file")
			case !c.detach:
				return c.run(cmd.Context(), plan, c.publish)
			case detach.IsCopy():
				return c.runCopy(cmd.Context(), plan)
			default:
				return c.runDetached(cmd.Context())
			}
		},
	}
	c.selection = newSelection(cmd, true, longRetry)
	cmd.Flags().Var(&c.envFile, "env-file", "append the NAME=value lines to the file `PATH`, instead of printing them")
	cmd.Flags().BoolVar(&c.detach, "detach", false, "with --env-file, go on in the background and print the process ID")
	return cmd
}

// run serves until it is told to end. It calls publish once all is ready.
func (c *serveCommand) run(ctx context.Context, plan session.Plan, publish func(lines string) error) error {
	// Caught from the start, so that none comes between the lines and the wait.
	ended, release := signal.NotifyContext(ctx, notIgnored(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)...)
	defer release()
	if c.envFile != "" {
		plan.Reserved = []string{string(c.envFile)}
	}
	original := childenv.Current()
	s, err := start(ctx, plan)
	if err != nil {
		return err
	}
	defer s.Close()
	lines, err := s.Env().Lines(original)
	if err != nil {
		return misconfigured(err)
	}
	// A script's "&" has SIGINT ignored, but it is one of the ways to end a server.
	ended, release = signal.NotifyContext(ended, syscall.SIGINT)
	defer release()
	if os.Getenv("GITHUB_ENV") != "" {
		for _, secret := range s.Secrets() {
			fmt.Fprintln(os.Stderr, "::add-mask::"+secret) // GitHub prints the environment of each later step
		}
	}
	if err := publish(lines); err != nil {
		return misconfigured(err)
	}
	<-ended.Done()
	return nil
}

// runCopy is run in the background, where warnings go to a log. One that stays empty is removed.
func (c *serveCommand) runCopy(ctx context.Context, plan session.Plan) error {
	log, err := os.CreateTemp("", "credfresh-serve-*.log")
	if err != nil {
		return c.run(ctx, plan, func(lines string) error {
			message.Say(fmt.Sprintf("serving in the background, with no log for warnings: %v", err))
			return detach.Ready(lines, nil)
		})
	}
	defer func() {
		if info, err := log.Stat(); err == nil && info.Size() == 0 {
			_, _ = log.Close(), os.Remove(log.Name()) // nobody is left to tell
		}
	}()
	return c.run(ctx, plan, func(lines string) error {
		message.Say("serving in the background; any warnings go to " + log.Name())
		return detach.Ready(lines, log)
	})
}

// runDetached has a copy of this process serve, and publishes its lines.
func (c *serveCommand) runDetached(ctx context.Context) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // to outlive a failed write, and stop the copy
	var server *detach.Copy
	err := interruptibly(ctx, func(ctx context.Context) (err error) {
		var exited *exec.ExitError
		if server, err = detach.Start(ctx); errors.As(err, &exited) && exited.Exited() {
			return &exitError{Code: exited.ExitCode()}
		} else if err != nil {
			return misconfigured(fmt.Errorf("cannot serve in the background: %w", err))
		}
		if err = ctx.Err(); err == nil {
			err = c.publish(server.Message)
		}
		if err == nil {
			_, err = fmt.Println(server.PID())
		}
		if err != nil {
			return misconfigured(err)
		}
		return nil
	})
	if err != nil && server != nil {
		server.Stop()
	}
	return err
}

func (c *serveCommand) publish(lines string) error {
	if c.envFile == "" {
		_, err := io.WriteString(os.Stdout, lines)
		return err
	}
	if err := appendLines(string(c.envFile), lines); err != nil {
		return fmt.Errorf("cannot use --env-file: %w", err)
	}
	return nil
}
