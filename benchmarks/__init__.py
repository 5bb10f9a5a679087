"""Times the operators beside other libraries."""
