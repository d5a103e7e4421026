//go:build linux

package soak_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
)

// An endpoint is "credfresh serve", which passes on the fake cloud's keys.
type endpoint struct {
	url, secret string
	pid         int
}

func startEndpoint(t *testing.T, s servers) endpoint {
	cmd := exec.Command(interop.Build(t, "../../../cli/credfresh", "credfresh"), "serve", "--aws")
	cmd.Env = interop.Env(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+s.AWS+fakeaws.ContainerPath, "AWS_REGION="+fakeaws.Region, "AWS_ENDPOINT_URL_STS="+s.AWS)
	process := interop.Start(t, cmd)
	printed := func(name string) string {
		line := regexp.MustCompile("(?m)^" + name + "=(.+)\n")
		require.Eventually(t, func() bool { return line.MatchString(process.Output()) }, time.Minute, 20*time.Millisecond, name)
		return line.FindStringSubmatch(process.Output())[1]
	}
	return endpoint{printed("AWS_CONTAINER_CREDENTIALS_FULL_URI"), printed("AWS_CONTAINER_AUTHORIZATION_TOKEN"), cmd.Process.Pid}
}

// residentKiB returns how much memory of its own the command has.
func (e endpoint) residentKiB(t *testing.T) (size int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", e.pid))
	require.NoError(t, err)
	_, err = fmt.Sscanf(string(regexp.MustCompile(`RssAnon:.*`).Find(status)), "RssAnon: %d", &size)
	require.NoError(t, err)
	return size
}
