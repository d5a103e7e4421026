package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/tokensource"
)

var (
	profileKey     = setting.Text("profile", "The profile that holds the login. The default is whatever the AWS SDK would find.").Where(checkProfile)
	roleKey        = setting.Text("role", "The ARN of a role to assume: with the keys of `from` or `profile`, or with an OIDC token.").Where(checkRole)
	externalIDKey  = setting.Text("external_id", "The external ID that the role asks for.")
	sessionNameKey = setting.Text("session_name", "The name of the role's session. The default is `AWS_ROLE_SESSION_NAME`, or a made-up one.")
	durationKey    = setting.Duration("duration", "How long each set of the role's keys lasts. The default is an hour.").Where(checkRoleDuration)
	regionKey      = setting.Text("region", "The AWS region. The default is that of `from`, the environment or the profile.")
)

var awsType = Type{
	Name:   "aws",
	Help:   "AWS keys: a profile's, a role's, or those that the AWS SDK would find. [aws.md](aws.md) has the details.",
	Kind:   credential.AWSKeys,
	Keys:   slices.Concat([]setting.Declared{profileKey, roleKey, From}, assertionKeys, []setting.Declared{externalIDKey, sessionNameKey, durationKey, regionKey}),
	Parent: credential.AWSKeys,
	Check: func(s *setting.Value) error {
		return cmp.Or(
			checkAssertion(s),
			setting.Needs(s, roleKey, From, oidcKey, oidcFileKey, oidcCommandKey, externalIDKey, sessionNameKey, durationKey),
			setting.AtMostOne(s, From, profileKey),
			setting.AtMostOne(s, From, oidcKey, oidcFileKey, oidcCommandKey),
			setting.AtMostOne(s, externalIDKey, oidcKey, oidcFileKey, oidcCommandKey),
		)
	},
	Login:  awsLogin,
	Open:   openAWS,
	Inputs: awsInputs,
	Loop: func(s *setting.Value) error {
		return fmt.Errorf("the AWS profile %q calls itself through credential_process; "+
			"give credfresh the name of the profile that holds the login", childenv.Current().AWSProfile(profileKey.Get(s)))
	},
}

func checkProfile(name string) error {
	if strings.Contains(name, "]") {
		return errors.New("cannot hold a ]")
	}
	return nil
}

// roleForm is loose, since other servers than AWS's have roles too.
var roleForm = pattern.Lazy(`^arn:[\w-]+:iam:[\w-]*:\w*:role/[[:graph:]]+$`)

func checkRole(arn string) error {
	if !roleForm().MatchString(arn) {
		return errors.New("must be a role's ARN, such as arn:aws:iam::111122223333:role/deploy")
	}
	return nil
}

func checkRoleDuration(d time.Duration) error {
	if d < 15*time.Minute || d > 12*time.Hour {
		return errors.New("must be from 15m to 12h, as AWS requires")
	}
	return nil
}

func openAWS(ctx context.Context, r *Request) (*credential.Credential, error) {
	l, err := newAWSLogins(r)
	if err != nil {
		return nil, err
	}
	if r.Parent != nil && l.region == "" { // or a role in another partition would be sought in us-east-1
		l.region = cmp.Or(r.Parent.AWS.Region, l.env.Get("AWS_REGION", "AWS_DEFAULT_REGION"), l.files.Profile(r.Parent.AWS.Profile).Get("region"))
	}
	profile, role := profileKey.Get(r.Settings), roleKey.Get(r.Settings)
	login := &credential.AWSLogin{
		Profile: l.env.AWSProfile(profile), Chosen: profile != "" || l.env.Get("AWS_PROFILE", "AWS_DEFAULT_PROFILE") != "",
		Region: l.region, OpenProfile: l.openLater,
	}
	session := cmp.Or(sessionNameKey.Get(r.Settings), l.env.Get("AWS_ROLE_SESSION_NAME"))
	assertion, assertionOptions := assertionOf(r.Settings, "sts.amazonaws.com")

	chain := &awsChain{options: assertionOptions}
	switch {
	case assertion != nil && profile != "" && r.Name == "":
		if l.files.Profile(profile) == nil {
			profile = "" // the flag only names the role
		}
	case role != "":
		login.Origin = credential.FromRole
	case l.fromEnvironment(profile):
		login.Origin = credential.FromEnvironment
	}
	if assertion == nil && r.Parent == nil {
		if chain, err = l.chainFor(ctx, profile, role != ""); err != nil {
			return nil, err
		}
	}
	if role != "" {
		cfg, err := l.config(ctx, profile)
		if err != nil {
			return nil, err
		}
		assume := func(o *stscreds.AssumeRoleOptions) {
			if o.RoleSessionName, o.Duration = session, durationKey.Get(r.Settings); externalIDKey.In(r.Settings) {
				id := externalIDKey.Get(r.Settings)
				o.ExternalID = &id
			}
		}
		switch {
		case assertion != nil:
			chain.source = aws.WebIdentity(cfg, role, assertion, func(o *stscreds.WebIdentityRoleOptions) {
				o.RoleSessionName, o.Duration = cmp.Or(session, o.RoleSessionName), durationKey.Get(r.Settings)
			})
		case r.Parent != nil:
			chain.source, chain.login = aws.AssumeRole(cfg, r.Parent.Keys, role, assume), r.Parent.Login
			chain.login.Derived = true
		default:
			chain.assume(cfg, role, r.innerOptions(chain.options...), assume)
		}
		chain.options = append(chain.options, tokensource.WithName("aws role "+role))
	}
	cred := l.credential(chain, profile)
	cred.AWS = login
	return cred, nil
}

// awsInputs says whether the keys may come from a program of the user's.
func awsInputs(settings *setting.Value) (inputs []string, local bool) {
	env := childenv.Current()
	files, err := env.AWSProfiles()
	if err != nil {
		return nil, true
	}
	origin, _ := files.Chain(env.AWSProfile(profileKey.Get(settings)))
	return nil, origin.Get("credential_process") != ""
}
