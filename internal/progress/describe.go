package progress

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const barCells = 20

type copyStatus struct {
	name      string
	rows      int64
	estimated int64
	elapsed   time.Duration
}

// share is unknown once the copy has passed the server's estimate, which is often low.
func (c copyStatus) share() (share float64, known bool) {
	if c.rows >= c.estimated {
		return 0, false
	}
	return float64(c.rows) / float64(c.estimated), true
}

func (c copyStatus) figures() string {
	rate := float64(c.rows) / max(c.elapsed.Seconds(), 0.001)
	text := fmt.Sprintf("%s rows, %s/s", grouped(c.rows), grouped(int64(rate)))
	if _, known := c.share(); known && c.rows > 0 {
		left := time.Duration(float64(c.estimated-c.rows)/rate) * time.Second
		text += fmt.Sprintf(", about %s left", max(left, time.Second))
	}
	return text
}

func (c copyStatus) sentence() string {
	if share, known := c.share(); known {
		return fmt.Sprintf("%s: copying, %d%%, %s", c.name, int(share*100), c.figures())
	}
	return fmt.Sprintf("%s: copying, %s", c.name, c.figures())
}

func (c copyStatus) bar() string {
	share, known := c.share()
	if !known {
		return c.sentence()
	}
	filled := strings.Repeat("=", int(share*barCells)) + ">"
	return fmt.Sprintf("%s [%-*s] %2d%% %s", c.name, barCells, filled, int(share*100), c.figures())
}

func describeLog(records int64, lag time.Duration) string {
	return fmt.Sprintf("log: %s behind the source, %s records sent in this run", lag.Round(time.Second), grouped(records))
}

// grouped writes a count with commas between the thousands.
func grouped(count int64) string {
	text := strconv.FormatInt(count, 10)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}
