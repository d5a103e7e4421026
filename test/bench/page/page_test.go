package page_test

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/bench/library"
	"github.com/credfresh/credfresh/test/bench/page"
	"github.com/credfresh/credfresh/test/bench/virtual"
)

// fill fills section "a" of a file that holds old, and returns the file.
func fill(t *testing.T, old string) (string, error) {
	path := filepath.Join(t.TempDir(), "page.md")
	require.NoError(t, os.WriteFile(path, []byte(old), 0o600))
	fillErr := page.Fill(path, "a", "new")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text), fillErr
}

func TestFillChangesOnlyItsOwnSection(t *testing.T) {
	const before, after = "by hand\r\n<!-- begin a -->", "<!-- end a -->\n<!-- begin b -->kept<!-- end b -->"
	text, err := fill(t, before+"old"+after)
	require.NoError(t, err)
	assert.Equal(t, before+"\n\nnew\n\n"+after, text)
}

func TestFillLeavesAPageWithBrokenMarkersAlone(t *testing.T) {
	for _, old := range []string{
		"no markers",
		"<!-- begin a --> by hand",
		"<!-- end a --> by hand <!-- begin a -->",
		"<!-- begin a --> by hand <!-- begin a --> <!-- end a -->",
	} {
		text, err := fill(t, old)
		assert.ErrorContains(t, err, "<!-- begin a -->")
		assert.Equal(t, old, text)
	}
}

var results = []virtual.Result{
	{Library: library.Library{Name: "ours", Ours: true}, Outages: virtual.Outages{5: 10}},
	{Library: library.Library{Name: "better"}},
	{Library: library.Library{Name: "equal"}, Outages: virtual.Outages{5: 10}},
	{Library: library.Library{Name: "<worse>"}, Outages: virtual.Outages{5: 20}},
}

func TestTablesOwnUpToMissesAndToBetterPeers(t *testing.T) {
	text := page.Virtual(results)
	assert.Contains(t, text, "| ours | 0% | **10%, missed** |")
	assert.Contains(t, text, "| equal | 0% | 10% |")
	assert.Contains(t, text, "| 5-minute outage | better | equal |")
}

func TestChartIsXMLWithAPanelForEachLibrary(t *testing.T) {
	var svg struct {
		Panels []struct {
			Texts []string `xml:"text"`
		} `xml:"g"`
	}
	require.NoError(t, xml.Unmarshal([]byte(page.Chart(results)), &svg))
	require.Len(t, svg.Panels, len(results))
	assert.Subset(t, svg.Panels[3].Texts, []string{"<worse>", "no failure up to 4 min"})
}
