package aws_test

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
)

func TestRenewedFileIsPickedUpBeforeTheKeysExpire(t *testing.T) {
	for _, noted := range []bool{false, true} {
		virtually(t, func(t *testing.T, w *world) {
			login := func() {
				if keys := w.Issue(time.Hour); noted {
					w.save(keys, "x_security_token_expires = "+stamp(keys.Expires))
				} else {
					w.save(keys)
				}
			}
			login()
			cfg, renewer := w.start()
			for range 3 {
				require.NoError(t, w.poll(cfg, 52*time.Minute))
				assert.Equal(t, !noted, renewer.Status().ExpiryAssumed)
				login()
			}
			assert.Zero(t, w.refusals())
			assert.Empty(t, w.warnings())

			assert.Contains(t, requireExpired(t, w.poll(cfg, 2*time.Hour)).Hint, w.credentials)
			time.Sleep(5 * time.Second)
			login()
			require.NoError(t, w.call(cfg), "the end of one call is not the end of the configuration")
		})
	}
}

func TestLeftOverNoteDoesNotKillOrStallKeysThatWork(t *testing.T) {
	for _, left := range []time.Duration{-time.Hour, 30*time.Minute + 5*time.Second} {
		virtually(t, func(t *testing.T, w *world) {
			began := time.Now()
			w.save(w.Issue(12*time.Hour), "aws_expiration = "+stamp(began.Add(left)))
			cfg, _ := w.start()
			require.NoError(t, w.poll(cfg, 2*time.Hour))
			assert.Equal(t, 2*time.Hour, time.Since(began))
			assert.Empty(t, w.warnings())
		})
	}
}

func TestFileInTroubleKeepsTheKeysAndTheIdentity(t *testing.T) {
	for name, spoil := range map[string]func(*world, awssdk.Credentials){
		"missing": func(w *world, _ awssdk.Credentials) { require.NoError(w.t, os.Remove(w.credentials)) },
		"empty":   func(w *world, _ awssdk.Credentials) { w.write(w.credentials) },
		"unreadable": func(w *world, _ awssdk.Credentials) {
			require.NoError(w.t, os.Remove(w.credentials))
			require.NoError(w.t, os.Mkdir(w.credentials, 0o700))
		},
		"cut before the secret": func(w *world, _ awssdk.Credentials) {
			w.write(w.credentials, "[default]", "aws_access_key_id = ASIANEW")
		},
		"cut before the token": func(w *world, _ awssdk.Credentials) {
			w.save(awssdk.Credentials{AccessKeyID: "ASIANEW", SecretAccessKey: marker})
		},
		"half rewritten": func(w *world, old awssdk.Credentials) {
			old.AccessKeyID = "ASIANEW"
			w.save(old)
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				w.setenv("AWS_EC2_METADATA_DISABLED", "") // the fake instance is next in the chain, and has keys
				w.write(w.configFile, "[default]", "region = us-east-1")
				keys := w.Issue(time.Hour)
				w.save(keys)
				cfg, _ := w.start()
				require.NoError(t, w.call(cfg))
				spoil(w, keys)
				require.NoError(t, w.poll(cfg, 59*time.Minute))
				assert.Equal(t, keys.AccessKeyID, w.lastKey())
				assert.Contains(t, w.warnings(), w.credentials)

				err := w.poll(cfg, 5*time.Minute)
				assert.Contains(t, requireExpired(t, err).Hint, w.credentials)
				assert.NotContains(t, everyForm(err)+w.warnings(), marker)
				assert.Empty(t, w.Requests("InstanceMetadata"))
			})
		})
	}
}

func TestLongTermKeysAreRotatedOneValueAtATime(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		old, next := w.Issue(0), w.Issue(0)
		w.save(old)
		cfg, _ := w.start()
		require.NoError(t, w.call(cfg))
		w.save(awssdk.Credentials{AccessKeyID: next.AccessKeyID, SecretAccessKey: old.SecretAccessKey})
		require.NoError(t, w.poll(cfg, 7*time.Minute))
		assert.Equal(t, old.AccessKeyID, w.lastKey())
		w.save(next)
		require.NoError(t, w.poll(cfg, 7*time.Minute))
		assert.Equal(t, next.AccessKeyID, w.lastKey())
	})
}

func TestFileRemovedAfterLoadConfigStillGivesItsKeys(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.setenv("AWS_EC2_METADATA_DISABLED", "")
		keys := w.Issue(time.Hour)
		w.save(keys)
		cfg, err := aws.LoadConfig(t.Context(), w.options()...)
		require.NoError(t, err)
		require.NoError(t, os.Remove(w.credentials))
		require.NoError(t, w.call(cfg))
		assert.Equal(t, keys.AccessKeyID, w.lastKey())
	})
}

func TestProfileThatNowLeadsElsewhereIsNotFollowed(t *testing.T) {
	t.Run("another role", func(t *testing.T) {
		virtually(t, func(t *testing.T, w *world) {
			w.roleProfile(w.Issue(time.Hour))
			cfg, _ := w.start()
			require.NoError(t, w.call(cfg))
			w.write(w.configFile, "[profile deploy]", "role_arn = "+auditRole, "source_profile = default")
			require.NoError(t, w.poll(cfg, 99*time.Minute))
			assert.Contains(t, w.warnings(), auditRole)
			assert.ErrorContains(t, requireExpired(t, w.poll(cfg, time.Hour)), auditRole, "the end says why the files were not followed")
			for _, request := range w.Requests("AssumeRole") {
				assert.Equal(t, deployRole, request.Form.Get("RoleArn"))
			}
		})
	})
	t.Run("another account", func(t *testing.T) {
		virtually(t, func(t *testing.T, w *world) {
			w.save(w.Issue(time.Hour), "aws_account_id = 111122223333")
			cfg, _ := w.start()
			require.NoError(t, w.call(cfg))
			w.save(w.Issue(time.Hour)) // which states no account, and must not make it be forgotten
			require.NoError(t, w.poll(cfg, 10*time.Minute))
			w.save(w.Issue(12*time.Hour), "aws_account_id = 444455556666")
			assert.ErrorContains(t, requireExpired(t, w.poll(cfg, 2*time.Hour)), "444455556666")
		})
	})
}

func TestStaleKeysThatHideAProcessAreNamed(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		keys := w.Issue(-time.Hour)
		w.write(w.credentials, profile("dev", keys), "aws_expiration = "+stamp(keys.Expires))
		w.write(w.configFile, "[profile dev]", "credential_process = login-tool")
		w.setenv("AWS_PROFILE", "dev")
		cfg, _ := w.start()
		hint := requireExpired(t, w.call(cfg)).Hint
		assert.Contains(t, hint, `profile "dev" in `+w.credentials)
		assert.Contains(t, hint, "credential_process")
	})
}

func inUTF16(text string) string {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+text)))
	return string(data)
}

func TestFileAsPeopleSaveItWorks(t *testing.T) {
	for name, change := range map[string]func(string) string{
		"CRLF":                       func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"a mark before a comment":    func(s string) string { return "\uFEFF# keys\n" + s },
		"a mark before someone else": func(s string) string { return "\uFEFF[other]\n" + s },
		"upper case and spaces":      strings.NewReplacer("aws_", "AWS_", " = ", "\t= \u00a0", "[default]", "[ default ] ; mine").Replace,
		"quotes and comments":        strings.NewReplacer(" = ", ` = "`, "]\n", "]\n", "\n", "\" # new\n").Replace,
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				keys := w.Issue(time.Hour)
				w.write(w.credentials, change(profile("default", keys)+"aws_expiration = "+stamp(keys.Expires)+"\n"))
				cfg, renewer := w.start()
				require.NoError(t, w.call(cfg))
				assert.WithinDuration(t, keys.Expires, renewer.Status().Expiry, 0)
			})
		})
	}
}

func TestFileThatCannotWorkIsExplained(t *testing.T) {
	for _, name := range []string{"default", "dev"} {
		text := profile(name, awssdk.Credentials{AccessKeyID: "AKIAEXAMPLE", SecretAccessKey: marker})
		for says, spoil := range map[string]func(*world){
			"byte order mark": func(w *world) { w.write(w.credentials, "\uFEFF"+text) },
			"is UTF-16":       func(w *world) { w.write(w.credentials, inUTF16(text)) },
			"CR alone":        func(w *world) { w.write(w.credentials, strings.ReplaceAll(text, "\n", "\r")) },
			"with .txt does":  func(w *world) { w.write(w.credentials+".txt", text) },
			"is empty":        func(w *world) { w.write(w.credentials, "\n") },
			"where it needs":  func(w *world) { w.write(w.credentials, strings.Replace(text, "[", "[profile ", 1)) },
			"has no [" + name: func(w *world) { w.write(w.credentials, "[other]", marker) },
			"without a full":  func(w *world) { w.write(w.credentials, strings.Replace(text, "aws_secret", "secret", 1)) },
			"cannot be read":  func(w *world) { require.NoError(w.t, os.Mkdir(w.credentials, 0o700)) },
			"limit of 16 MiB": func(w *world) {
				w.write(w.credentials, text)
				require.NoError(w.t, os.Truncate(w.credentials, 17<<20))
			},
		} {
			t.Run(name+"/"+says, func(t *testing.T) {
				virtually(t, func(t *testing.T, w *world) {
					spoil(w)
					if name != "default" {
						w.setenv("AWS_PROFILE", name)
					}
					cfg, err := aws.LoadConfig(t.Context(), w.options()...)
					if err == nil {
						err = w.call(cfg)
						requirePermanent(t, err, says)
					}
					require.ErrorContains(t, err, says)
					assert.ErrorContains(t, err, w.credentials)
					assert.NotContains(t, everyForm(err), marker)
				})
			})
		}
	}
}

func TestUnreadableEncodingDoesNotFallThroughToAnotherIdentity(t *testing.T) {
	for says, encode := range map[string]func(string) string{
		"UTF-16":          inUTF16,
		"byte order mark": func(s string) string { return "\uFEFF" + s },
		"CR alone":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	} {
		virtually(t, func(t *testing.T, w *world) {
			w.container()
			w.write(w.credentials, encode(profile("default", w.Issue(0))))
			cfg, err := aws.LoadConfig(t.Context(), w.options()...)
			require.NoError(t, err)
			requirePermanent(t, w.call(cfg), says)
			assert.Empty(t, w.Requests(""))
		})
	}
}

func TestQuotedHeadersAreReadAsTheCLIReadsThem(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.ssoLogin("dev")
		w.write(w.configFile, `[profile "team dev"]`, "role_arn = "+deployRole, "source_profile = base", "region = eu-west-3",
			"[profile 'base']", "sso_session = work", "sso_account_id = 444455556666", "sso_role_name = admin",
			`[sso-session "work"]`, "sso_region = us-east-1", "sso_start_url = https://portal.example/start")
		scratch := t.TempDir()
		w.setenv("AWS_PROFILE", "team dev", "AWS_REGION", "", "TMPDIR", scratch, "TMP", scratch)
		cfg, err := aws.LoadConfig(t.Context(), w.options()...)
		require.NoError(t, err)
		require.NoError(t, w.poll(cfg, 90*time.Minute))
		assert.Contains(t, w.arn(cfg), "/deploy/")
		assert.Equal(t, "eu-west-3", cfg.Region)
		assert.Empty(t, w.warnings())
		left, err := os.ReadDir(scratch)
		require.NoError(t, err)
		assert.Empty(t, left)

		w.setenv("TMPDIR", w.configFile, "TMP", w.configFile) // where nothing can be written
		_, err = aws.LoadConfig(t.Context(), w.options()...)
		assert.ErrorContains(t, err, "write [profile team dev]")
	})
}

func TestQuotedHeaderThatTheSDKPassesOverEarnsAWarning(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.write(w.credentials, profile("dev", w.Issue(0)))
		w.write(w.configFile, `[profile "dev"]`, "role_arn = "+deployRole, "source_profile = dev")
		w.setenv("AWS_PROFILE", "dev")
		cfg, err := aws.LoadConfig(t.Context(), w.options()...)
		require.NoError(t, err)
		assert.Contains(t, w.arn(cfg), "user/demo", "as under the SDK")
		assert.Contains(t, w.warnings(), "write [profile dev]")
	})
}
