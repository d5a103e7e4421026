package outlet

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
	"github.com/credfresh/credfresh/tokensource"
)

var gitKey = setting.List("git", "The URLs for which git gets the token, such as `https://github.com/acme`. Each covers all that is below it.").
	Where(each(parseGitURL))

// gitCallbackCommand is the helper of a running credfresh. git itself has matched the URL.
const gitCallbackCommand = "git-callback"

var gitOutlet = Outlet{
	Name: "git",
	Help: "git gets the token as its password for those URLs, and no other credential helper sees it. " +
		"[git-and-docker.md](git-and-docker.md) has the details.",
	Keys:  []setting.Declared{gitKey, usernameKey},
	Takes: func(spec *credential.Spec) bool { return gitKey.In(spec.Settings) },
	Check: func(spec *credential.Spec) error { return checkPassword(spec, gitKey) },
	Start: startGit,
	Helpers: []Helper{
		{Use: "git-credential get|store|erase", Short: "Be git's credential helper, outside exec and serve", Run: gitCredential},
		{Use: gitCallbackCommand + " FILE URL OPERATION", Run: gitCallback},
	},
}

// parseGitURL returns a URL in the form that [covers] compares.
func parseGitURL(text string) (string, error) {
	u, err := parseBaseURL(text)
	if err != nil {
		return "", err
	}
	return gitPlace(u), nil
}

func gitPlace(u *url.URL) string {
	place := normalized(u)
	place.Path, place.RawPath = strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+place.Path), ".git"), "/"), ""
	return place.String()
}

// covers reports whether asked is place or below it, by whole segments.
func covers(place, asked string) bool {
	return strings.HasPrefix(asked+"/", place+"/") || !isWholeHost(place) && strings.HasPrefix(asked, place+".git/")
}

func isWholeHost(place string) bool { return strings.Count(place, "/") == 2 }

func gitPlacesOf(spec *credential.Spec) (places []string) {
	for _, text := range gitKey.Get(spec.Settings) {
		place, _ := parseGitURL(text) // the key's rule has passed
		places = append(places, place)
	}
	return places
}

// ignoresCase reports whether the server of a place takes its path in any letter case, as GitHub and GitLab do.
// On another server, a path in another case may be somebody else's.
func ignoresCase(spec *credential.Spec, place string) bool {
	return spec.Caseless || covers("https://github.com", place) || covers("https://gitlab.com", place)
}

// respelled returns place in the letter case of asked, if asked begins with it in any.
func respelled(place, asked string) string {
	if len(asked) >= len(place) && strings.EqualFold(asked[:len(place)], place) {
		return asked[:len(place)]
	}
	return place
}

// placesIn leaves out what is no URL, such as a remote in SSH's form.
func placesIn(urls []string) (places []string) {
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil {
			places = append(places, gitPlace(u))
		}
	}
	return places
}

// startGit has git include a private file. Its settings cannot be variables
// themselves, since some are empty, and Windows and some runners drop those.
func startGit(ctx context.Context, host *Host, creds []*credential.Credential) error {
	count, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(host.Env.Get("GIT_CONFIG_COUNT")), "0"), 10, 16)
	if err != nil {
		return errors.New("set GIT_CONFIG_COUNT to a number, or unset it")
	}
	first := gitPlacesOf(creds[0].Spec)[0]
	include, err := host.Files.Write("git/config", []byte(cancelHeaders(first))) // git must show that it reads this
	if err != nil {
		return err
	}
	host.Env.Set(fmt.Sprint("GIT_CONFIG_KEY_", count), "include.path")
	host.Env.Set(fmt.Sprint("GIT_CONFIG_VALUE_", count), include)
	host.Env.Set("GIT_CONFIG_COUNT", fmt.Sprint(count+1))
	known, err := askGitForURLs(ctx, host.Env, first)
	if err != nil {
		return err
	}
	served, err := serveGitPlaces(host, creds, placesIn(known.all))
	if err != nil {
		return err
	}
	config, err := gitConfig(host, served, known.withHeaders)
	if err == nil {
		_, err = host.Files.Write("git/config", []byte(config))
	}
	return err
}

// serveGitPlaces includes each spelling of a place that git is likely to meet, since
// it compares paths exactly and would use another login for one that it was not given.
func serveGitPlaces(host *Host, creds []*credential.Credential, known []string) (servedPasswords, error) {
	for _, cred := range creds {
		known = append(known, gitPlacesOf(cred.Spec)...)
	}
	served := servedPasswords{}
	for _, cred := range creds {
		for _, place := range gitPlacesOf(cred.Spec) {
			spellings := []string{place}
			if ignoresCase(cred.Spec, place) {
				spellings = append(spellings, respelled(place, strings.ToLower(place)))
				for _, other := range known {
					spellings = append(spellings, respelled(place, other))
				}
			}
			for _, spelling := range spellings {
				if err := served.add(host, cred, gitKey, spelling); err != nil {
					return nil, err
				}
			}
		}
	}
	return served, nil
}

// gitConfig returns the settings that make us git's only login for the served places.
func gitConfig(host *Host, served servedPasswords, withHeaders []string) (config string, _ error) {
	executable, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find credfresh itself, for git: %w", err)
	}
	file, err := served.write(host, "git/passwords.json")
	if err != nil {
		return "", err
	}

	// Every section that matches applies, in order, so a URL must follow those that cover it.
	places := slices.Sorted(maps.Keys(served))
	for _, place := range places {
		helper := "!exec " + words.Quote(filepath.ToSlash(executable)) + " " + gitCallbackCommand + " " + words.Quote(file) + " " + words.Quote(place)
		addresses, inNetrc := []string{place}, mayBeInNetrc(host.Env, place)
		if !isWholeHost(place) {
			addresses = append(addresses, place+".git")
		}
		for _, address := range addresses {
			if config += useHelper(address, helper); inNetrc {
				config += outrankNetrc(address)
			}
		}
	}

	// A header for a longer URL than ours gives way only to that very URL.
	for _, text := range withHeaders {
		if u, err := url.Parse(text); err == nil && slices.ContainsFunc(places, func(place string) bool { return covers(place, gitPlace(u)) }) {
			config += cancelHeaders(text)
		}
	}
	return config, nil
}

func gitCallback(ctx context.Context, call *Call) error {
	if len(call.Args) != 3 {
		return tokensource.Permanent(errors.New("this command is for git to run"))
	}
	return answerGit(ctx, call, call.Args[2], func(map[string]string) (passwordSource, bool, error) {
		served, err := readServedPasswords(call.Args[0])
		return served[call.Args[1]].source(), true, err
	})
}

func gitCredential(ctx context.Context, call *Call) error {
	if len(call.Args) != 1 {
		return tokensource.Permanent(errors.New(`have git run this, with: git config --global credential.URL.helper "!credfresh git-credential"`))
	}
	// These differ with each repository and git command. They would split the cache, and mislead a source that runs git.
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX", "GIT_INDEX_FILE", "GIT_REFLOG_ACTION", "GIT_TRACE2_PARENT_SID", "GIT_TRACE2_PARENT_NAME"} {
		_ = os.Unsetenv(name) // it fails only for a malformed name
	}
	return answerGit(ctx, call, call.Args[0], func(request map[string]string) (passwordSource, bool, error) {
		specs, err := call.Configured()
		if err != nil {
			return passwordSource{}, false, err
		}
		place, matches := matchGit(specs, request, call.Args[0] == "get")
		if matches == nil {
			return passwordSource{}, false, nil
		}
		source, err := onlyOne(call, matches, place)
		return source, true, err
	})
}

// matchGit returns the longest URL that covers a request, and the credentials that have it.
func matchGit(specs []*credential.Spec, request map[string]string, explain bool) (longest string, matches []*credential.Spec) {
	asked := gitPlace(&url.URL{Scheme: request["protocol"], Host: request["host"], Path: request["path"]})
	for _, spec := range specs {
		for _, place := range gitPlacesOf(spec) {
			if ignoresCase(spec, place) {
				place = respelled(place, asked)
			}
			switch {
			case covers(place, asked) && len(place) > len(longest):
				longest, matches = place, []*credential.Spec{spec}
			case place == longest:
				matches = append(matches, spec)
			case explain && request["path"] == "" && covers(asked, place) && place != asked:
				explain = false
				message.Say(fmt.Sprintf("run \"git config --global credential.%s.useHttpPath true\"\n  git sent no path, so %s, which is for %s, cannot answer", asked, spec.Name, place))
			}
		}
	}
	return longest, matches
}

// answerGit speaks the protocol of git-credential(1). find says whether the request is for us.
func answerGit(ctx context.Context, call *Call, operation string, find func(request map[string]string) (_ passwordSource, ours bool, _ error)) error {
	request, err := readGitRequest(call.Stdin)
	if err != nil || operation != "get" && operation != "erase" { // a helper must ignore what it does not know
		return err
	}
	source, ours, err := find(request)
	if !ours {
		return err
	}
	var value credential.Value
	if err == nil {
		value, err = source.get(ctx)
	}
	switch {
	case err != nil && operation == "get":
		fmt.Fprintln(call.Stdout, "quit=1") // or git would go on to another login, or wait at a prompt
	case err != nil:
	case operation == "get":
		reply := "username=" + source.username + "\npassword=" + value.Value.Token + "\n"
		if !value.ExpiryAssumed && !value.Expiry.IsZero() {
			reply += fmt.Sprintf("password_expiry_utc=%d\n", value.Expiry.Unix())
		}
		_, err = io.WriteString(call.Stdout, reply)
	case request["password"] == value.Value.Token && (value.Propagation == 0 || time.Since(value.IssuedAt) >= value.Propagation):
		_, err = source.fetch(ctx, true)
	}
	return err
}

func readGitRequest(stdin io.Reader) (map[string]string, error) {
	request, lines := map[string]string{}, bufio.NewScanner(io.LimitReader(stdin, 1<<20))
	for lines.Scan() && lines.Text() != "" {
		name, value, _ := strings.Cut(lines.Text(), "=")
		request[name] = value
	}
	if err := lines.Err(); err != nil {
		return nil, tokensource.Permanent(fmt.Errorf("cannot read git's request: %w", err))
	}
	return request, nil
}
