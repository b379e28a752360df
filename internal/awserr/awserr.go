// Package awserr sorts the errors of AWS calls by what they mean.
package awserr

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
)

// Kind is the meaning of an error.
type Kind int

// Only Denied, NotFound and WouldSucceed say anything about the account.
const (
	Other Kind = iota
	Denied
	NotFound
	WouldSucceed // the answer to a permitted dry run
	Invalid
	Throttled
	BadCredentials
	NoAnswer
)

// Error is a failed AWS call.
type Error struct {
	Action, Region           string
	Kind                     Kind
	Code, Message, RequestID string
	Err                      error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

var kinds = map[Kind][]string{
	Denied:       {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthorizationError"},
	WouldSucceed: {"DryRunOperation"},
	Invalid: {
		"InvalidInput", "InvalidRequestException", "ValidationException", "ValidationError", "InvalidParameterValue",
		"InvalidParameterException",
	},
	NotFound: {
		"NoSuchEntity", "ResourceNotFoundException", "ParameterNotFound", "ParameterVersionNotFound", "NotFoundException",
		"NoSuchResourceException",
		"QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue", "AWSOrganizationsNotInUseException",
		"InvalidPlacementGroup.Unknown", "NoSuchKey",
	},
	BadCredentials: {
		"ExpiredToken", "ExpiredTokenException", "RequestExpired", "InvalidClientTokenId", "UnrecognizedClientException",
		"AuthFailure",
		"SignatureDoesNotMatch", "InvalidSignatureException",
	},
}

// Classify describes the error of one call. It goes by the error's code alone:
// a proxy's 403 page has none, and so is no denial.
func Classify(action, region string, err error) *Error {
	e := &Error{Action: action, Region: region, Err: err, Message: err.Error()}
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		e.RequestID = response.ServiceRequestID()
	}
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			e.Kind = NoAnswer
		}
		return e
	}
	e.Code, e.Message = api.ErrorCode(), api.ErrorMessage()
	for kind, codes := range kinds {
		if slices.Contains(codes, e.Code) {
			e.Kind = kind
		}
	}
	if _, throttled := retry.DefaultThrottleErrorCodes[e.Code]; throttled {
		e.Kind = Throttled
	}
	if strings.HasSuffix(e.Code, ".NotFound") {
		e.Kind = NotFound
	}
	return e
}

// As finds the failed call in err.
func As(err error) (*Error, bool) { return errors.AsType[*Error](err) }

// Is reports whether err is a failed call of one of the kinds.
func Is(err error, kinds ...Kind) bool {
	e, ok := As(err)
	return ok && slices.Contains(kinds, e.Kind)
}

// Transient reports whether err came from the way to AWS or from AWS's own trouble, and not from the request.
func Transient(err error) bool {
	e, ok := As(err)
	if !ok {
		return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	}
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	return Is(err, NoAnswer, Throttled, BadCredentials) || answered && response.HTTPStatusCode() >= 500 ||
		slices.Contains([]string{"", "UnknownError", "InternalError", "InternalFailure"}, e.Code)
}
