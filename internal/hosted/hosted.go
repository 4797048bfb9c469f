// Package hosted knows the services that run MySQL for others: how to tell them apart, how each keeps its binary
// log, and where its settings are changed. All of it is from their manuals.
package hosted

import (
	"fmt"
	"strings"
)

// Service is a provider's product. The zero value is a server that someone runs themselves.
type Service string

// The services.
const (
	RDS      Service = "Amazon RDS"
	Aurora   Service = "Amazon Aurora"
	CloudSQL Service = "Google Cloud SQL"
	Azure    Service = "Azure Database for MySQL"
	Alibaba  Service = "Alibaba Cloud RDS"
)

// Clues names the global variables that Identify looks at. Any account may read them.
func Clues() []string {
	return []string{
		"version", "version_comment", "basedir", "datadir", "log_bin_basename",
		"aurora_version", "cloudsql_iam_authentication", "aad_auth_only", "implicit_primary_key", "rds_release_date",
	}
}

// Identify tells the service by its variables.
func Identify(variables map[string]string) Service {
	has := func(name string) bool {
		_, is := variables[name]
		return is
	}
	version := strings.ToLower(variables["version"] + " " + variables["version_comment"])
	switch {
	case has("aurora_version"), strings.Contains(version, "aurora"):
		return Aurora
	case strings.Contains(variables["basedir"], "/rdsdbbin"), strings.Contains(variables["datadir"], "/rdsdbdata"),
		strings.HasSuffix(variables["log_bin_basename"], "mysql-bin-changelog"):
		return RDS
	case has("cloudsql_iam_authentication"), strings.Contains(version, "google"):
		return CloudSQL
	case has("aad_auth_only"), strings.Contains(version, "azure"):
		return Azure
	case has("implicit_primary_key"), has("rds_release_date"):
		return Alibaba
	}
	return ""
}

// Remedy says how to make settings such as "binlog_format=ROW". A service allows neither SET GLOBAL nor an option file, so
// the words for doing it by hand serve only where there is none.
func (s Service) Remedy(byHand string, settings ...string) string {
	place := map[Service]string{
		RDS: "the instance's parameter group", Aurora: "the cluster's parameter group", CloudSQL: "the instance's database flags",
		Azure: "the server parameters", Alibaba: "the instance's parameters",
	}[s]
	if place == "" {
		return byHand
	}
	return fmt.Sprintf("set %s in %s", strings.Join(settings, " and "), place)
}

// TurnLogOn says how to have the server write a binary log.
func (s Service) TurnLogOn() string {
	switch s {
	case RDS:
		return "turn on automated backups, and " + s.Remedy("", "binlog_format=ROW")
	case Aurora:
		return "connect to the writer, since readers have no log; there, " + s.Remedy("", "binlog_format=ROW") + " and restart it"
	case CloudSQL:
		return "turn on point-in-time recovery, or on a replica, binary logging"
	}
	return "start the server with log_bin, binlog_format=ROW and a server_id"
}
