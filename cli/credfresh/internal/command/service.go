package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
)

// A service is the endpoint and the credentials behind it, which exec and
// serve have in common.
type service struct {
	source
	grace time.Duration

	server    *endpoint.Server
	keepAlive *keepAlive
	env       childenv.Env // for the programs that use the endpoint
}

// A servedCloud is a cloud that the flags may ask for.
type servedCloud struct {
	wanted bool

	// serve gets the first credential, has keepAlive renew it, adds a route to
	// the server and points env at that.
	serve func(context.Context) error
}

func (s *service) clouds() []servedCloud {
	return []servedCloud{
		{s.aws, s.serveAWS},
		{s.azure, s.serveAzure},
	}
}

func (s *service) addFlags(cmd *cobra.Command) {
	s.addClouds(cmd, 30*time.Second)
	durationFlag(cmd, &s.grace, "grace", 0, "if the login ends in mid-run, wait this long for a new one")
}

func (s *service) validate() error {
	if err := s.source.validate(); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.clouds(), func(c servedCloud) bool { return c.wanted }) {
		return errors.New("give --aws, --azure or both")
	}
	return nil
}

// start gets each credential and begins to serve it. ctx limits only the start.
// Call close afterwards, even if start fails.
func (s *service) start(ctx context.Context, stopBefore time.Duration) error {
	// A warning written to a pipe that has closed would otherwise end this
	// process, and the endpoint with it. Ignoring the signal would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var err error
	if s.server, err = endpoint.Listen(); err != nil {
		return misconfigured(fmt.Errorf("cannot listen on loopback: %w", err))
	}
	s.env, s.keepAlive = childenv.Current(), newKeepAlive(context.WithoutCancel(ctx), stopBefore)
	for _, cloud := range s.clouds() {
		if !cloud.wanted {
			continue
		}
		if err := cloud.serve(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) close() {
	if s.server != nil {
		_ = s.server.Close() // nothing is lost with a listener
		s.keepAlive.close()
	}
}
