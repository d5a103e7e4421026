package command

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
	"github.com/credfresh/credfresh/internal/awsfile"
	"github.com/credfresh/credfresh/tokensource"
)

func (s *service) serveAWS(ctx context.Context) error {
	if err := s.enter(); err != nil {
		return err
	}
	logins, err := s.awsLogins()
	if err != nil {
		return failure(err)
	}
	executable, err := os.Executable()
	if err != nil {
		return misconfigured(fmt.Errorf("cannot find credfresh itself, for the program's AWS profiles: %w", err))
	}
	plan := logins.plan()
	plan.Callback = func(name string) string { return callbackLine(executable, name) }

	first, keys, err := s.keepAWS(ctx, logins, s.profile(), s.role)
	if err != nil {
		return failure(err)
	}
	plan.LongTerm = keys.SessionToken == ""
	served := map[string]tokensource.Func[aws.Keys]{}
	for _, name := range plan.Others {
		if served[name], _, err = s.keepAWS(ctx, logins, name, ""); err != nil {
			return failure(err)
		}
	}

	logins.mayPrompt = false
	files := logins.files.Copy(plan)
	for _, name := range files.Callbacks {
		if served[name] == nil {
			served[name] = s.onDemand(logins, name)
		}
	}

	dir, err := os.MkdirTemp("", "credfresh-")
	if err == nil {
		s.keepAlive.atClose(func() error {
			s.warnOfLostChanges(files)
			return os.RemoveAll(dir)
		})
		url, secret := s.server.ServeAWS(first, served)
		err = s.env.UseAWS(url, secret, files, dir)
	}
	if err != nil {
		return misconfigured(fmt.Errorf("cannot make the program's AWS profiles: %w", err))
	}
	return nil
}

// plan says under which names the flags' credentials are served.
func (l *awsLogins) plan() profiles.Plan {
	plan := profiles.Plan{
		Selected:    l.env.AWSProfile(l.profile()),
		Named:       l.profile() != "" || l.env.Get("AWS_PROFILE", "AWS_DEFAULT_PROFILE") != "",
		InContainer: l.env.Get(childenv.AWSEndpointVariable, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "",
	}
	switch {
	case l.usesOIDC():
		plan.Foreign = l.profile() == "" // a profile that is given is the role's name
	case l.role != "":
		plan.Foreign = true
	default:
		plan.Foreign = l.fromEnvironment(l.profile())
		plan.Others = l.profiles[min(1, len(l.profiles)):]
	}
	return plan
}

// keepAWS gets a credential's first keys, and keeps it renewed.
func (s *service) keepAWS(ctx context.Context, logins *awsLogins, profile, role string) (tokensource.Func[aws.Keys], aws.Keys, error) {
	cred, err := logins.open(ctx, profile, role, tokensource.WithGrace(s.grace))
	if err != nil {
		return nil, aws.Keys{}, err
	}
	first, err := adopt(ctx, s.keepAlive, cred)
	if err != nil {
		return nil, aws.Keys{}, err
	}
	if err := cred.login.unrenewable; err != nil {
		say(err.Error())
	}
	return func(ctx context.Context) (tokensource.Token[aws.Keys], error) {
		token, err := cred.get(ctx)
		if token.Value.SessionToken == "" {
			token = s.forProcess(token)
		}
		return token, err
	}, first.Value, nil
}

// onDemand serves a profile that the flags do not name, and whose login the
// program cannot reach. It costs nothing until it is asked for.
func (s *service) onDemand(logins *awsLogins, profile string) tokensource.Func[aws.Keys] {
	var cred credential[aws.Keys]
	open := sync.OnceValue(func() (err error) {
		cred, err = logins.open(s.keepAlive.ctx, profile, "")
		if err == nil {
			context.AfterFunc(s.keepAlive.ctx, func() { _ = cred.Close() }) // it always returns nil
		}
		return err
	})
	return func(ctx context.Context) (tokensource.Token[aws.Keys], error) {
		if err := open(); err != nil {
			return tokensource.Token[aws.Keys]{}, err
		}
		token, err := cred.get(ctx)
		return s.forProcess(token), err
	}
}

// warnOfLostChanges speaks up if a program has written to its copy of the files.
func (s *service) warnOfLostChanges(written profiles.Copy) {
	configPath, credentialsPath := s.env.AWSFiles()
	config, configErr := awsfile.Read(configPath)
	credentials, credentialsErr := awsfile.Read(credentialsPath)
	if configErr == nil && config != written.Config || credentialsErr == nil && credentials != written.Credentials {
		say(`the program changed its private copy of the AWS files, and the change is not kept; run "aws configure" and logins outside credfresh`)
	}
}
