package virtual

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGoGitHubLosesNoRequest(t *testing.T) {
	for _, result := range RunGitHub(t) {
		assert.Zero(t, result.Ours, result.Trouble)
		assert.Positive(t, result.Peer.Jobs, "%s: the trouble can be felt", result.Trouble)
	}
}
