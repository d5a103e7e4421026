package virtual_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/test/bench/virtual"
)

func TestGoGitHubLosesNoRequest(t *testing.T) {
	for _, result := range virtual.RunGitHub(t) {
		assert.Zero(t, result.Ours, result.Trouble)
		assert.Positive(t, result.Peer.Jobs, "%s: the trouble can be felt", result.Trouble)
	}
}
