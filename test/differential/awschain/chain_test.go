package awschain_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

// sources each set up one step of the chain, for a profile.
var sources = map[string]func(w *world, profile string){
	"environment": func(w *world, _ string) {
		keys := w.user("environment")
		w.setenv("AWS_ACCESS_KEY_ID", keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY", keys.SecretAccessKey)
	},
	"credentials file": func(w *world, p string) { w.add("credentials", "["+p+"]", w.keyLines("credentials")) },
	"config file":      func(w *world, p string) { w.add("config", "[profile "+p+"]", w.keyLines("config")) },
	"process": func(w *world, p string) {
		w.add("config", "[profile "+p+"]", "credential_process = "+w.tool("tool", "0:"))
	},
	"AssumeRole": func(w *world, p string) {
		w.add("config", "[profile "+p+"]", roleLine("deploy"), "source_profile = base")
		w.add("credentials", "[base]", w.keyLines("base"))
	},
	"AssumeRoleWithWebIdentity": func(w *world, _ string) {
		w.add("token", "token")
		w.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", w.path("token"), "AWS_ROLE_ARN", "arn:aws:iam::444455556666:role/web")
	},
	"CreateToken": func(w *world, p string) {
		w.add("config", "[profile "+p+"]", "sso_session = work", ssoLines, "[sso-session work]", sessionLines)
		w.ssoSession("work", -time.Minute)
	},
	"ContainerCredentials": func(w *world, _ string) {
		w.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", fakeaws.Endpoint+fakeaws.ContainerPath)
	},
	"InstanceCredentials": func(w *world, _ string) { w.setenv("AWS_EC2_METADATA_DISABLED", "") }, // the fake's
}

// outlastKeys calls AWS over more than the life of any keys.
func outlastKeys(w *world, cfg awssdk.Config) error {
	for range 2 {
		if _, err := aws.CallerIdentity(w.t.Context(), cfg); err != nil {
			return err
		}
		time.Sleep(61 * time.Minute)
	}
	return nil
}

func TestAnyMixOfSourcesLeadsToTheSDKsIdentity(t *testing.T) {
	random, names := rand.New(rand.NewPCG(1, 2)), slices.Sorted(maps.Keys(sources))
	var n tally
	for range 80 {
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		mix, choice := names[:1+random.IntN(4)], []string{"default", "variable", "option"}[random.IntN(3)]
		sdk, ours := onBoth(t, func(w *world) {
			profile := "dev"
			switch choice {
			case "variable":
				w.setenv("AWS_PROFILE", profile)
			case "option":
				w.options = append(w.options, config.WithSharedConfigProfile(profile))
			default:
				profile = "default"
			}
			for _, name := range mix {
				sources[name](w, profile)
			}
		}, outlastKeys)
		n.compare(t, fmt.Sprintf("%q, profile by %s", mix, choice), sdk, ours)
	}
	n.check(t)
}

var faults = []fakeaws.Fault{
	{Status: 500, Code: "InternalFailure"}, {Status: 502}, {Status: 503, Code: "SlowDown"}, {Status: 429, Code: "TooManyRequestsException"},
	{Status: 400, Code: "Throttling"}, {Status: 400, Code: "RequestTimeout"}, {Status: 400, Code: "IDPCommunicationError"},
	{Status: 400, Code: "InvalidIdentityToken"}, {Status: 400, Code: "InvalidToken"}, {Status: 401, Code: "AuthFailure"},
	{Status: 403, Code: "AccessDenied"}, {Status: 403, Code: "InvalidClientTokenId"}, {Status: 404, Code: "NotFound"},
}

// retryers holds the SDK's own, and one that waits for a new role or new keys to take effect.
var retryers = map[string]option{
	"standard": config.WithRetryMaxAttempts(0),
	"custom": config.WithRetryer(func() awssdk.Retryer {
		return retry.AddWithErrorCodes(retry.AddWithMaxAttempts(retry.NewStandard(), 6), "AccessDenied", "InvalidClientTokenId")
	}),
}

// eachFault calls test with a setup for each fault of an action that clears after some tries.
func eachFault(action string, test func(name string, setup func(*world))) {
	for i, fault := range faults {
		for retryer, tries := range map[string]int{"standard": 1 + i%2, "custom": 2 + i%3} {
			test(fmt.Sprintf("%s, %d times %d %s, %s retryer", action, tries, fault.Status, fault.Code, retryer), func(w *world) {
				w.options = append(w.options, retryers[retryer])
				w.Fail(action, slices.Repeat([]fakeaws.Fault{fault}, tries)...)
			})
		}
	}
}

func TestIssuersFaultThatTheSDKOutlastsIsOutlasted(t *testing.T) {
	var n tally
	for action, source := range map[string]string{
		"AssumeRole": "AssumeRole", "AssumeRoleWithWebIdentity": "AssumeRoleWithWebIdentity", "CreateToken": "CreateToken",
		"GetRoleCredentials": "CreateToken", "ContainerCredentials": "ContainerCredentials", "InstanceCredentials": "InstanceCredentials",
	} {
		eachFault(action, func(name string, fail func(*world)) {
			sdk, ours := onBoth(t, func(w *world) { sources[source](w, "default"); fail(w) }, nil)
			n.compare(t, name, sdk, ours)
		})
	}
	n.check(t)
}

// respellings change how a file is saved.
var respellings = map[string]*strings.Replacer{
	"CRLF":             strings.NewReplacer("\n", "\r\n"),
	"blank lines":      strings.NewReplacer("\n", "\n \n"),
	"comment lines":    strings.NewReplacer("]\n", "]\n# k = v\n; [x]\n"),
	"header comments":  strings.NewReplacer("]\n", "] # mine\n"),
	"padded headers":   strings.NewReplacer("[profile ", "[ profile \t"),
	"colons":           strings.NewReplacer(" = ", ": "),
	"no spaces":        strings.NewReplacer(" = ", "="),
	"upper case":       strings.NewReplacer("aws_", "AWS_", "role_arn", "Role_Arn", "credential_process", "Credential_Process"),
	"indented":         strings.NewReplacer("\n", "\n  "),
	"trailing comment": strings.NewReplacer("\n", " ; it's mine\n"),
	"nested settings":  strings.NewReplacer("]\n", "]\ns3 =\n  addressing_style = path\n"),
}

func (w *world) respell(names ...string) {
	for _, file := range []string{"config", "credentials"} {
		if data, err := os.ReadFile(w.path(file)); err == nil {
			text := string(data)
			for _, name := range names {
				text = respellings[name].Replace(text)
			}
			require.NoError(w.t, os.WriteFile(w.path(file), []byte(text), 0o600))
		}
	}
}

func TestFilesAreReadAsTheSDKReadsThem(t *testing.T) {
	random, names := rand.New(rand.NewPCG(3, 4)), slices.Sorted(maps.Keys(respellings))
	var n tally
	for _, source := range []string{"credentials file", "config file", "process", "AssumeRole", "CreateToken"} {
		for _, name := range names {
			other := names[random.IntN(len(names))]
			sdk, ours := onBoth(t, func(w *world) {
				w.setenv("AWS_PROFILE", "dev")
				sources[source](w, "dev")
				w.respell(name, other)
			}, nil)
			n.compare(t, fmt.Sprint(source, ", ", name, ", ", other), sdk, ours)
		}
	}
	for line, arguments := range map[string]string{
		`"TOOL dev"`: "1:dev", `'TOOL "a b"'`: "1:a b", `TOOL $HOME_UNSET a # b`: "1:a", `X=1 TOOL`: "0:", `TOOL a\ b | cat`: "1:a b",
	} {
		sdk, ours := onBoth(t, func(w *world) {
			w.add("config", "[default]", "credential_process = "+strings.Replace(line, "TOOL", w.tool("tool", arguments), 1))
		}, nil)
		require.NoError(t, sdk.err, line)
		n.compare(t, line, sdk, ours)
	}
	n.check(t)
}
