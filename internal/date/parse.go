package date

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/pattern"
)

// longestText is far more than any date needs.
const longestText = 128

var (
	errNotADate  = errors.New("is not a date like 2030-01-02T15:04:05Z, or seconds since 1970")
	errDayOrder  = errors.New("is not a date like 2030-01-02T15:04:05Z: either its day or its month could come first")
	errZoneName  = errors.New("is not a date like 2030-01-02T15:04:05Z: its time zone is an abbreviation, and those are not unique")
	errNoSuchDay = errors.New("is not a date like 2030-01-02T15:04:05Z: its day, time or offset is malformed or out of range")
)

var (
	// written splits a date into its day, clock, AM or PM, name of a zone, hours
	// and minutes of offset, and the year if that comes last, as date(1) has it.
	written = pattern.Lazy(`^(.+?)(?:T ?|,? )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)(?: ?([AP]M))?` +
		` ?([A-Z]{1,5})?(?:([+-]\d\d)(?::?(\d\d))?)?( \d{4})?$`)

	// zoneComment is what Go, JavaScript and Java write after an offset.
	zoneComment = pattern.Lazy(`(:\d\d(?:[.,]\d+)? ?(?:Z|(?:GMT)?[+-]\d\d(?::?\d\d)?))(?: [A-Z(+-].*|\[.*\])$`)

	weekday = pattern.Lazy(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? `)
	yearMid = pattern.Lazy(`^([A-Z]+ \d\d?) (\S+:\d\d) (\d{4}) `)     // git's and OpenSSL's, between clock and zone
	compact = pattern.Lazy(`^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)`) // ISO 8601's basic format
	dotNet  = pattern.Lazy(`^\\?/DATE\((\d+)(?:[+-]\d{4})?\)\\?/$`)   // the offset is only a remark

	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "2.1.2006",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06",
		"Jan 2 2006", "Jan 2, 2006", "January 2, 2006",
	}
)

// Parse reads a date, whatever its letter case and any quotes or spaces around it:
//
//   - RFC 3339 and its relatives, with or without seconds, a T and a time zone;
//   - seconds since 1970, or milli-, micro- or nanoseconds, and .NET's /Date(ms)/;
//   - the dates of HTTP, mail and date(1), and those that Go, Java, JavaScript,
//     Python and PowerShell print;
//   - a day such as 3/4/2027, if its order is certain.
//
// It refuses what could mean two things: a zone such as CST with no offset, a
// day that could be a month, and a number too small to be a date after 2001.
func Parse(text string) (Date, error) {
	if text = trim(text); len(text) > longestText {
		return Date{}, errNotADate
	}
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if n, err := strconv.ParseFloat(dotNet().ReplaceAllString(text, "$1"), 64); err == nil {
		return sinceEpoch(n)
	}

	text = weekday().ReplaceAllString(text, "")
	text = yearMid().ReplaceAllString(text, "$1 $3 $2 ")
	text = compact().ReplaceAllString(text, "$1-$2-$3 $4:$5:$6")
	m := written().FindStringSubmatch(zoneComment().ReplaceAllString(text, "$1"))
	if m == nil {
		return Date{}, errNotADate
	}
	clock, half, zoneName, hours, minutes := m[2], m[3], m[4], m[5], m[6]
	day, err := parseDay(m[1]+m[7], zoneName == "" && hours+":"+minutes == "+00:00")
	if err != nil {
		return Date{}, err
	}
	if zoneName != "" && zoneName != "Z" && zoneName != "UTC" && zoneName != "GMT" {
		return Date{}, errZoneName
	}

	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	layout := "2006-01-02 15:04:05-07:00"
	if hour, _ := strconv.Atoi(clock[:2]); half == "PM" && hour > 12 {
		half = "" // it adds nothing
	}
	if half != "" {
		layout = "2006-01-02 3:04:05PM-07:00"
	}
	t, err := time.Parse(layout, day.Format(time.DateOnly)+" "+clock+half+cmp.Or(hours, "+00")+":"+cmp.Or(minutes, "00"))
	if err != nil {
		return Date{}, errNoSuchDay
	}
	return Date{time: t.UTC(), zoned: zoneName+hours != ""}, nil
}

func trim(text string) string { return strings.Trim(text, " \t\r\n\"'") }

// sinceEpoch tells a number's unit by its size. From 2001 on, the units cannot
// be confused with each other, with a lifetime or with a date written as digits.
func sinceEpoch(n float64) (Date, error) {
	if 1e9 <= n && n < 1e11 {
		return Date{time: time.Unix(int64(n), 0).UTC(), zoned: true}, nil
	}
	for _, perMilli := range []float64{1, 1e3, 1e6} {
		if millis := n / perMilli; 1e12 <= millis && millis < 1e13 {
			return Date{time: time.UnixMilli(int64(millis)).UTC(), zoned: true}, nil
		}
	}
	return Date{}, errNotADate
}

// parseDay reads a year, month and day. Azure App Service, which is known by
// its offset of +00:00, puts the month first on every machine. From any other
// writer, the order of 3/4/2027 depends on the locale.
func parseDay(text string, appService bool) (time.Time, error) {
	for _, layout := range dayLayouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day, nil
		}
	}
	monthFirst, notMonthFirst := time.Parse("1/2/2006", text)
	dayFirst, notDayFirst := time.Parse("2/1/2006", text)
	switch {
	case notMonthFirst != nil && notDayFirst != nil:
		return time.Time{}, errNoSuchDay
	case notMonthFirst != nil:
		return dayFirst, nil
	case notDayFirst != nil, appService, monthFirst.Equal(dayFirst):
		return monthFirst, nil
	default:
		return time.Time{}, errDayOrder
	}
}
