"""Human function learning: learners, the tasks that they answer in, and methods of study."""
