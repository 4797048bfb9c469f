package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/rds/auth"
	"github.com/aws/smithy-go/logging"

	"tap-mysql/internal/fault"
)

// RDS makes IAM tokens for one account of one endpoint. A token opens connections for 15 minutes.
type RDS struct {
	endpoint, region, user string
	credentials            aws.CredentialsProvider
}

// RDSRegion gives the region in the name of an RDS endpoint, or "" for any other name.
func RDSRegion(host string) string {
	// In China the region comes after "rds".
	endpoint := regexp.MustCompile(`\.([a-z]{2}(?:-[a-z]+)+-\d+)\.rds\.amazonaws\.com(?:\.cn)?\.?$|\.rds\.(cn-[a-z]+-\d+)\.amazonaws\.com\.cn\.?$`)
	if parts := endpoint.FindStringSubmatch(strings.ToLower(host)); parts != nil {
		return parts[1] + parts[2]
	}
	return ""
}

// NewRDS reads the AWS settings from the environment and the shared files. It asks no service yet.
func NewRDS(host string, port int, user string) (*RDS, error) {
	// The token is for the database's region, which need not be the one that the tap runs in.
	region := RDSRegion(host)
	settings, err := config.LoadDefaultConfig(context.Background(), config.WithLogger(logging.Nop{}), config.WithDefaultRegion(region))
	if err != nil {
		return nil, fault.Input("auth is aws_iam, but the AWS settings cannot be read (%s): check AWS_PROFILE and the files in ~/.aws", oneLine(err))
	}
	if region = cmp.Or(region, settings.Region); region == "" {
		return nil, fault.Input("auth is aws_iam, but host names no region: set host to the RDS endpoint, or set AWS_REGION")
	}
	return &RDS{endpoint: net.JoinHostPort(host, strconv.Itoa(port)), region: region, user: user, credentials: settings.Credentials}, nil
}

// Advice says what to check when the server refuses the token.
func (r *RDS) Advice() string {
	return fmt.Sprintf("the token was for %s in %s; check that this is the server's own endpoint, that it has IAM authentication on, that the "+
		"account is IDENTIFIED WITH AWSAuthenticationPlugin AS 'RDS', and that a policy allows rds-db:connect for it", r.endpoint, r.region)
}

// Password signs a token. The credentials are kept until they are about to expire.
func (r *RDS) Password(ctx context.Context) (string, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	token, err := auth.BuildAuthToken(limited, r.endpoint, r.region, r.user, r.credentials)
	switch {
	case err == nil:
		return token, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.As(err, new(*processcreds.ProviderError)):
		// That error may quote what the process printed.
		return "", errors.New("auth is aws_iam, but the profile's credential_process gave no credentials: run it by hand to see why")
	}
	return "", fmt.Errorf("auth is aws_iam, but there are no AWS credentials (%s): give the tap a role, or set AWS_PROFILE, "+
		"or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", oneLine(err))
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
