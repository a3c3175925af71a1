# On-demand vCPU quotas (service `ec2`), with the prefixes of the instance types that count against each.
quotas:
  G: {code: L-DB2E81BA, prefixes: [g, vt]}
  P: {code: L-417A185B, prefixes: [p]}
errors:
  denied: [AccessDenied, AccessDeniedException, UnauthorizedOperation, NotAuthorized]
  credentials: [AuthFailure, ExpiredToken, ExpiredTokenException, InvalidClientTokenId, RequestExpired,
    UnrecognizedClientException, SignatureDoesNotMatch, InvalidSignatureException]
# Where IAM's prefix is not boto3's name for the service.
iam_prefixes: {service-quotas: servicequotas}
