package command

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"cloud.google.com/go/compute/metadata"

	"github.com/credfresh/credfresh/tokensource"
)

func (s *service) serveGoogle(ctx context.Context) error {
	cred, err := s.googleLogin(tokensource.WithGrace(s.grace))
	if err != nil {
		return failure(err)
	}
	if err := s.keepBearer(ctx, cred); err != nil {
		return err
	}

	// The program must still learn what it would have from the login itself.
	account := s.server.ServeGoogle(cred.get)
	file, _ := googleFile() // it has been read
	account.QuotaProject, account.Universe = file.QuotaProject(), file.Universe()
	if file != nil {
		account.Project = file.Project
	} else {
		account.Project, _ = metadata.ProjectIDWithContext(ctx) // a program can do without
	}

	dir, err := os.MkdirTemp("", "credfresh-")
	path := absolute(filepath.Join(dir, "google.json"))
	if err == nil {
		s.keepAlive.atClose(func() error { return os.RemoveAll(dir) })
		data, _ := json.Marshal(account) // it cannot fail
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		return misconfigured(fmt.Errorf("cannot make the program's Google credentials file: %w", err))
	}
	s.env.UseGoogle(path, account.Project)
	return nil
}
