package page

import (
	"fmt"

	"github.com/credfresh/credfresh/test/bench/virtual"
)

// GitHub returns the table of what go-github lost.
func GitHub(results []virtual.GitHubLosses) string {
	lost := func(l virtual.Losses) string {
		if l.Jobs == 0 {
			return "nothing"
		}
		return fmt.Sprintf("up to %d requests, in %d of %d jobs", l.MostRequests, l.Jobs, virtual.GitHubJobs)
	}
	var s sheet
	s.columns("Trouble", "`github.App` lost", "ghinstallation lost")
	for _, r := range results {
		s.row(r.Trouble, judged(lost(r.Ours), r.Ours.Jobs == 0), lost(r.Peer))
	}
	return s.String()
}
