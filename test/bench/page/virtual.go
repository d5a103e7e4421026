package page

import (
	"cmp"
	"strings"

	"github.com/credfresh/credfresh/test/bench/virtual"
)

// Virtual returns the tables of the virtual-time scenarios. The first result
// is the one that peers are ranked against.
func Virtual(results []virtual.Result) string {
	var s sheet
	for _, group := range virtual.Groups {
		s.heading(group.Title)
		names, targets := []string{"Library"}, []string{"*Target*"}
		for _, m := range group.Measures {
			names, targets = append(names, label(m)), append(targets, "*"+cmp.Or(m.Target, "none")+"*")
		}
		s.columns(names...)
		s.row(targets...)
		for _, r := range results {
			cells := []string{r.Name}
			for _, m := range group.Measures {
				cells = append(cells, cell(m, r))
			}
			s.row(cells...)
		}
	}
	s.rivals(results)
	return s.String()
}

func label(m virtual.Measure) string {
	if m.Unit == "" {
		return m.Scenario
	}
	return m.Scenario + ": " + m.Unit
}

func cell(m virtual.Measure, r virtual.Result) string {
	figure, applies := m.Of(r)
	if !applies {
		return "n/a"
	}
	return judged(figure.Text, figure.OnTarget || !r.Ours || m.Target == "")
}

// rivals lists each measure in which a peer does as well as credfresh, or better.
func (s *sheet) rivals(results []virtual.Result) {
	s.heading("Where a peer ties or beats credfresh")
	s.WriteString("| Measure | Better | Equal |\n|---|---|---|\n")
	for _, group := range virtual.Groups {
		for _, m := range group.Measures {
			ours, _ := m.Of(results[0])
			var better, equal []string
			for _, r := range results {
				switch theirs, applies := m.Of(r); {
				case r.Ours || !applies:
				case theirs.Value < ours.Value:
					better = append(better, r.Name)
				case theirs.Value == ours.Value:
					equal = append(equal, r.Name)
				}
			}
			if len(better)+len(equal) > 0 {
				s.row(label(m), strings.Join(better, ", "), strings.Join(equal, ", "))
			}
		}
	}
}
