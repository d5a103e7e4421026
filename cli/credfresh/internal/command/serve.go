package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/detach"
)

type serveCommand struct {
	service
	envFile string
	detach  bool
}

func newServe() *cobra.Command {
	c := &serveCommand{}
	cmd := &cobra.Command{
		Use:   "serve [--aws] [--azure] [--google] [--env-file PATH] [--detach] [flags]",
		Short: "Serve renewed credentials to the later steps of a job",
		Long: `Serve is exec with no program. It gets each credential, writes the NAME=value
lines that point programs at its endpoint, and runs until SIGINT or SIGTERM. If
there is no credential to begin with, it writes nothing.`,
		Example: `  credfresh serve --aws --env-file "$GITHUB_ENV" --detach
  credfresh serve --gcloud --token-file /run/user/1000/token`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.validate(cmd); err != nil {
				return err
			}
			switch {
			case c.detach && c.envFile == "":
				return errors.New("--detach needs --env-file")
			case c.envFile != "" && absolute(c.envFile) == absolute(c.tokenPath):
				return errors.New("--env-file and --token-file name the same file")
			case !c.detach:
				return c.run(cmd.Context(), c.publish)
			case detach.IsCopy():
				return c.run(cmd.Context(), detach.Ready)
			default:
				return c.runDetached(cmd.Context())
			}
		},
	}
	c.addFlags(cmd)
	cmd.Flags().Var((*text)(&c.envFile), "env-file", "append the NAME=value lines to the file `PATH`, instead of printing them")
	cmd.Flags().BoolVar(&c.detach, "detach", false, "with --env-file, go on in the background and print the process ID")
	return cmd
}

// run serves until it is told to end. It calls publish once all is ready.
func (c *serveCommand) run(ctx context.Context, publish func(lines string) error) error {
	// Caught from the start, so that none comes between the lines and the wait.
	ended, release := signal.NotifyContext(ctx, heeded(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)...)
	defer release()
	defer c.close()

	original := childenv.Current()
	if err := interruptibly(ctx, func(ctx context.Context) error { return c.start(ctx, 0) }); err != nil {
		return err
	}
	lines, err := c.env.Lines(original)
	if err != nil {
		return misconfigured(err)
	}
	// A script's "&" has SIGINT ignored, but it is one of the ways to end a server.
	ended, release = signal.NotifyContext(ended, syscall.SIGINT)
	defer release()
	if err := publish(lines); err != nil {
		return misconfigured(err)
	}
	if c.grace == 0 {
		adviseAtFirstWarning("with --grace 30m, programs would wait for a new login")
	}
	<-ended.Done()
	return nil
}

// runDetached has a copy of this process serve, and publishes its lines.
func (c *serveCommand) runDetached(ctx context.Context) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // to outlive a failed write, and stop the copy
	var server *detach.Copy
	err := interruptibly(ctx, func(ctx context.Context) (err error) {
		var exited *exec.ExitError
		if server, err = detach.Start(ctx); errors.As(err, &exited) && exited.Exited() {
			return &ending{code: exited.ExitCode()}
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
	if err := appendLines(c.envFile, lines); err != nil {
		return fmt.Errorf("cannot use --env-file: %w", err)
	}
	return nil
}

// appendLines adds lines in one write, and not to the end of an unfinished line.
func appendLines(path, lines string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		last := make([]byte, 1)
		if _, err := file.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
			lines = "\n" + lines
		}
	}
	_, err = file.WriteString(lines)
	return errors.Join(err, file.Close())
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
