package page

import (
	"fmt"
	"html"
	"strings"

	"github.com/credfresh/credfresh/test/bench/virtual"
)

// Several libraries have nearly the same curve, so each gets a panel of its
// own, with the others in grey behind it. Sizes are in pixels.
const (
	panelsAcross            = 5
	plotWidth, plotHeight   = 150, 130
	panelWidth, panelHeight = plotWidth + 26, plotHeight + 84
	chartLeft, chartTop     = 52, 106

	topShare = 80 // percent, at the top of a plot

	oursColour, peerColour = "#0b6bcb", "#c2410c"
)

// Chart returns an SVG picture of outage length against failures for each library.
func Chart(results []virtual.Result) string {
	const title = "How often an issuer outage costs a request"
	rows := (len(results) + panelsAcross - 1) / panelsAcross
	width, height := chartLeft+panelsAcross*panelWidth, chartTop+rows*panelHeight-26

	var s strings.Builder
	fmt.Fprintf(&s, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="11" fill="#57606a">
<title>%[3]s</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
<text x="16" y="28" font-size="17" font-weight="bold" fill="#1f2328">%[3]s</text>
<text x="16" y="48" font-size="12">Share of start times at which at least one request fails. One-hour tokens, a poll every 10 s. Lower is better; the other libraries are in grey.</text>
<text x="%[4]d" y="%[5]d" font-size="12" text-anchor="middle">Length of the outage, in minutes</text>
`, width, height, title, width/2, height-16)
	for i, r := range results {
		fmt.Fprintf(&s, "<g transform=\"translate(%d %d)\">\n", chartLeft+i%panelsAcross*panelWidth, chartTop+i/panelsAcross*panelHeight)
		drawAxes(&s, i%panelsAcross == 0)
		for _, other := range results {
			drawCurve(&s, other.Outages, "#d0d7de", 1)
		}
		colour := peerColour
		if r.Ours {
			colour = oursColour
		}
		drawCurve(&s, r.Outages, colour, 2.5)
		fmt.Fprintf(&s, `<text y="-24" font-size="13" font-weight="bold" fill="%s">%s</text><text y="-9">%s</text>`+"\n</g>\n",
			colour, html.EscapeString(r.Name), caption(r.Outages))
	}
	s.WriteString("</svg>\n")
	return s.String()
}

func caption(o virtual.Outages) string {
	if o.Survived() == 0 {
		return "1 min can cost a request"
	}
	return fmt.Sprintf("no failure up to %d min", o.Survived())
}

func drawAxes(s *strings.Builder, labelShares bool) {
	for share := 0.0; share <= topShare; share += 20 {
		fmt.Fprintf(s, `<path d="M0 %.1fh%d" stroke="#eaeef2"/>`, y(share), plotWidth)
		if labelShares {
			fmt.Fprintf(s, `<text x="-8" y="%.1f" text-anchor="end">%.0f%%</text>`, y(share)+4, share)
		}
	}
	for minutes := 0; minutes <= virtual.LongestOutage; minutes += 10 {
		fmt.Fprintf(s, `<text x="%.1f" y="%d" text-anchor="middle">%d</text>`, x(minutes), plotHeight+16, minutes)
	}
	s.WriteString("\n")
}

func drawCurve(s *strings.Builder, o virtual.Outages, colour string, width float64) {
	var points []string
	for minutes := 1; minutes <= virtual.LongestOutage; minutes++ {
		points = append(points, fmt.Sprintf("%.0f,%.1f", x(minutes), y(o[minutes])))
	}
	fmt.Fprintf(s, `<polyline points="%s" fill="none" stroke="%s" stroke-width="%g" stroke-linejoin="round"/>`+"\n",
		strings.Join(points, " "), colour, width)
}

func x(minutes int) float64 { return float64(minutes) * plotWidth / virtual.LongestOutage }

func y(share float64) float64 { return plotHeight * (1 - share/topShare) }
