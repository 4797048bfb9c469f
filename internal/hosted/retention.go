package hosted

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"tap-mysql/internal/source"
)

// Span says what is known of how long a log is kept.
type Span int

// The spans.
const (
	// Unknown means that the account cannot find out.
	Unknown Span = iota
	// Fleeting means that the service removes a file as soon as it has no use for it itself.
	Fleeting
	// Limited means for the time that is given.
	Limited
	// AtMost means for that time, or a shorter one that SQL does not show.
	AtMost
	// Unlimited means until someone purges it.
	Unlimited
)

// Retention is how long a server keeps a file of its log.
type Retention struct {
	Span Span
	Time time.Duration
	// Setting names what decides.
	Setting string
	// ForAWeek says how to have the log kept that long, and ToFindOut how to learn what is not known.
	ForAWeek, ToFindOut string
}

const inSeconds, inDays, autoPurge = "binlog_expire_logs_seconds", "expire_logs_days", "binlog_expire_logs_auto_purge"

// RetentionVariables names the global variables that Retention looks at.
func RetentionVariables() []string { return []string{inSeconds, inDays, autoPurge} }

// Retention judges by the service's own rules. The account is quoted for GRANT.
func (s Service) Retention(ctx context.Context, server source.Querier, variables map[string]string, account string) (Retention, error) {
	// A table that only RDS has tells it even where its variables do not.
	r, err := amazonRetention(ctx, server, account)
	if err != nil || r.Span != Unknown || s == RDS || s == Aurora {
		return r, err
	}
	r = s.ownRetention(variables)
	switch {
	case s == Azure && r.Span == Unlimited:
		r.Span = Fleeting
	case s == CloudSQL:
		r.ToFindOut = "the instance's days of logs limit it too, and `gcloud sql instances describe` shows them as transactionLogRetentionDays"
		r.ForAWeek += ", and the days of logs to 7"
		if r.Span = AtMost; r.Time == 0 {
			r.Span = Unknown
		}
	case s == Alibaba:
		r = Retention{Setting: "the instance's retention of local logs", ToFindOut: "the console shows it under the backup policy"}
	}
	return r, nil
}

// ownRetention is what the server itself does.
func (s Service) ownRetention(variables map[string]string) Retention {
	days, _ := strconv.ParseFloat(variables[inDays], 64) // absent from 8.2 on
	text, hasSeconds := variables[inSeconds]
	seconds, _ := strconv.ParseInt(text, 10, 64)
	r, week := Retention{Span: Limited, Setting: inDays, Time: time.Duration(days * float64(24*time.Hour))}, 7
	if hasSeconds && (seconds > 0 || days == 0) {
		r.Setting, r.Time, week = inSeconds, time.Duration(seconds)*time.Second, 604800
	}
	r.ForAWeek = s.Remedy(fmt.Sprintf("SET GLOBAL %s = %d;", r.Setting, week), fmt.Sprintf("%s=%d", r.Setting, week))
	// A service purges by the time whatever this says.
	if variables[autoPurge] == "OFF" && s == "" {
		r.Setting, r.Time = autoPurge, 0
	}
	if r.Time == 0 {
		r.Span = Unlimited
	}
	return r
}

// amazonRetention reads the setting of RDS and Aurora, which pay no heed to the server's own.
func amazonRetention(ctx context.Context, server source.Querier, account string) (Retention, error) {
	r := Retention{
		Setting: "binlog retention hours", ForAWeek: "CALL mysql.rds_set_configuration('binlog retention hours', 168);",
		ToFindOut: "to let the tap see it: GRANT SELECT ON mysql.rds_configuration TO " + account + ";",
	}
	for _, question := range []string{"SELECT name, value FROM mysql.rds_configuration", "CALL mysql.rds_show_configuration"} {
		rows, err := server.Query(ctx, question)
		if err != nil && !source.IsRefusal(err) {
			return r, err
		}
		for _, row := range rows {
			if row.Text(0) != r.Setting {
				continue
			}
			if r.Span, r.Time = Limited, time.Duration(row.Int(1))*time.Hour; r.Time == 0 {
				r.Span = Fleeting
			}
			return r, nil
		}
	}
	return r, nil
}
